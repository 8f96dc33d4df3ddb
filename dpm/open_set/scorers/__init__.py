"""From evidence about a sample to one number for how surely it is of a known class."""

from dpm.open_set.scorers._cues import CUES, Centrality, Cue, Lead, Nearness, Score, winning_cues
from dpm.open_set.scorers._evidence import Evidence
from dpm.open_set.scorers._known_score import VETO_LEVEL, KnownScore, Mix
from dpm.open_set.scorers._mixes import OFFERED, Mixes, candidate_mixes, offer_cue
from dpm.open_set.scorers._tables import ScoreTables
