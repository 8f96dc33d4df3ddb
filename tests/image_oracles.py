"""The image kernels, written plainly in float64."""

import numpy as np
from scipy import ndimage, signal

CELL_CENTRES = np.arange(4) - 1.5


def textured(shape, seed):
    """Smooth noise of full contrast, with structure at several scales."""
    rng = np.random.default_rng(seed)
    noise = sum(s * ndimage.gaussian_filter(rng.normal(size=shape), s) for s in (1, 2, 4))
    return np.clip(128 + 90 * noise, 0, 255).astype(np.uint8)


def blur(image, sigma):
    return ndimage.gaussian_filter(image, sigma, mode="nearest", radius=int(np.ceil(3 * sigma)))


def gradient(image):
    """Lx + i Ly."""
    padded = np.pad(image, 1, mode="edge")
    return (padded[1:-1, 2:] - padded[1:-1, :-2] + 1j * (padded[2:, 1:-1] - padded[:-2, 1:-1])) / 2


def hat(x):
    return np.maximum(0, 1 - np.abs(x))


def histograms(gradients, bins):
    apart = np.angle(gradients[..., None] * np.exp(-2j * np.pi * np.arange(bins) / bins))
    return np.abs(gradients)[..., None] * hat(apart * bins / (2 * np.pi))


def normalise(raw, root):
    capped = np.minimum(raw, 0.2 * np.linalg.norm(raw))
    values = np.sqrt(capped) if root else capped
    return values / (np.linalg.norm(values) or 1)


def peak_offset(before, peak, after):
    fall = 2 * peak - before - after
    return (after - before) / (2 * fall) if fall > 0 else 0


def dense_sift(gray, step, bin_sizes, min_contrast, root):
    descriptors, centres = [], []
    for size in bin_sizes:
        near = np.arange(1 - size, size) / size
        cells = histograms(gradient(blur(gray / 255, size / 6)), 8)
        for axis in 0, 1:
            cells = ndimage.correlate1d(cells, hat(near) / size, axis, mode="nearest")
        window = np.exp(-((CELL_CENTRES[:, None] + near) ** 2) / 8).mean(axis=1)
        window = np.outer(window, window)[..., None] / window.sum() ** 2
        for y in range(0, gray.shape[0] - 3 * size, step):
            for x in range(0, gray.shape[1] - 3 * size, step):
                raw = (cells[y::size, x::size][:4, :4] * window).ravel()
                if raw.sum() > min_contrast:
                    descriptors.append(normalise(raw, root))
                    centres.append((x + 1.5 * size, y + 1.5 * size))
    return np.reshape(descriptors, (-1, 128)), np.reshape(centres, (-1, 2))


def octaves(gray, steps, levels):
    """Yield each octave's images and their blurs, without end."""
    sigmas = 0.8 * 2 ** (np.arange(levels) / steps)
    first = blur(gray / 255, np.sqrt(0.8**2 - 0.5**2))
    while True:
        images = [first]
        for extra in np.sqrt(np.diff(sigmas**2)):
            images.append(blur(images[-1], extra))
        yield images, sigmas
        first = images[steps][::2, ::2]


def harris_laplace(gray, threshold):
    corners, ring = [], np.arange(9).reshape(3, 3) != 4
    for octave, (images, sigmas) in enumerate(octaves(gray, 4, 7)):
        if min(images[0].shape) < 8:
            break
        laplacians = np.abs(
            [s**2 * ndimage.laplace(L) for L, s in zip(images, sigmas, strict=True)]
        )
        for level in range(4):
            g, sigma = sigmas[level] * gradient(images[level]), sigmas[level + 2]
            a, b, c = (blur(product, sigma) for product in (g.real**2, g.real * g.imag, g.imag**2))
            R = a * c - b**2 - 0.04 * (a + c) ** 2
            rival = ndimage.maximum_filter(R, footprint=ring, mode="nearest")
            for y, x in np.argwhere(np.maximum(rival, threshold**4) < R):
                finer, own, coarser = laplacians[level + 1 : level + 4, y, x]
                if own > max(finer, coarser):
                    place = (
                        x + peak_offset(*R[y, x - 1 : x + 2]),
                        y + peak_offset(*R[y - 1 : y + 2, x]),
                        sigma * 2 ** (peak_offset(finer, own, coarser) / 4),
                    )
                    corners.append((*np.multiply(place, 2**octave), R[y, x] ** 0.25))
    return np.reshape(corners, (-1, 4))


def keypoint_sift(gray, frames, upright, root):
    space = octaves(gray, 2, 3)
    levels = [image for _ in range(8) for image in next(space)[0][:2]]
    offsets = (np.arange(32) - 15.5) / 6
    inner = offsets[1:-1]
    cell_weights = np.exp(-(inner**2) / 8) * hat(inner - CELL_CENTRES[:, None])

    def patch_gradients(x, y, size, angle):
        level = max(0, round(2 * np.log2(size / 6 / 0.8)))
        image, grid = levels[level], offsets + 1j * offsets[:, None]
        points = (x + 1j * y + size * np.exp(1j * angle) * grid) / 2 ** (level // 2)
        wanted = np.array([points.imag, points.real])
        nearest = np.clip(wanted, 0, np.reshape(image.shape, (2, 1, 1)) - 1)
        patch = ndimage.map_coordinates(image, nearest, order=1, mode="nearest")
        return (gradient(patch) * hat(np.abs(wanted - nearest).max(axis=0)))[1:-1, 1:-1]

    def dominant_angle(gradients):
        window = np.exp(-2 * inner**2)
        votes = np.einsum("y,x,yxk->k", window, window, histograms(gradients, 36))
        votes = ndimage.correlate1d(votes, [1, 4, 6, 4, 1], mode="wrap")
        best = votes.argmax()
        return (
            (best + peak_offset(*votes.take([best - 1, best, best + 1], mode="wrap"))) * np.pi / 18
        )

    descriptors = []
    for frame in np.asarray(frames, dtype=float):
        gradients = patch_gradients(*frame, 0)
        if not upright:
            gradients = patch_gradients(*frame, dominant_angle(gradients))
        raw = np.einsum("vy,ux,yxk->vuk", cell_weights, cell_weights, histograms(gradients, 8))
        descriptors.append(normalise(raw.ravel(), root))
    return np.reshape(descriptors, (-1, 128))


def gabor_shares(gray, wavelength):
    sigma = 0.56 * wavelength
    radius = int(np.ceil(3 * sigma))
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    envelope = np.exp(-(x**2 + y**2) / (2 * sigma**2))
    envelope /= envelope.sum()
    responses = []
    for theta in np.arange(6) * np.pi / 6:
        wave = np.exp(2j * np.pi * (x * np.cos(theta) + y * np.sin(theta)) / wavelength)
        gabor = envelope * (wave - (envelope * wave).sum())
        responses.append(abs(signal.convolve(np.pad(gray, radius, mode="edge"), gabor, "valid")))
    energies = np.square(responses)
    return energies / (energies.sum(axis=0) + 6 / 255**2)


def scene_features(rgb, wavelengths):
    r, g, b = channels = np.moveaxis(rgb.astype(int), 2, 0)
    top, spread = channels.max(axis=0), np.ptp(channels, axis=0)
    turn = np.maximum(6 * spread, 1)
    from_red = np.select([top == r, top == g], [g - b, b - r + 2 * spread], r - g + 4 * spread)
    hue = (from_red + 3 * spread) % turn
    binned = [(16 * hue // turn, 16), (6 * spread // np.maximum(top, 1), 6), (6 * top // 255, 6)]

    gray = rgb @ [0.299, 0.587, 0.114] / 255
    shares = np.mean([gabor_shares(gray, wavelength) for wavelength in wavelengths], axis=0)
    binned += [(np.floor(16 * share), 16) for share in shares]

    def thirds(n):
        return [slice(i * n // 3, max((i + 1) * n // 3, i * n // 3 + 1)) for i in range(3)]

    features = []
    for rows in thirds(rgb.shape[0]):
        for columns in thirds(rgb.shape[1]):
            for bins, count in binned:
                centres = (np.minimum(bins[rows, columns], count - 1) + 0.5) / count
                features += [centres.mean(), centres.std()]
    return np.array(features)
