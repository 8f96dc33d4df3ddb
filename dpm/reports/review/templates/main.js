// Starts the parts of the page. Python puts each module into the page's import map by its name.

import { startActions } from "actions.js";
import { startDetails } from "details.js";
import { announce, byId } from "dom.js";
import { startGrid } from "grid.js";
import { startKeys } from "keys.js";
import { startMap } from "map.js";
import { startOverview } from "overview.js";
import { startSaving } from "saving.js";
import { clearFilter } from "view.js";

startOverview();
startActions();
startGrid();
startDetails();
startMap();
startSaving();
startKeys();

announce("decisions");
clearFilter();
byId("grid").focus();
