"""A roof truss and a mast, by finite elements."""

import numpy as np

STEEL, ALUMINIUM = 210e9, 70e9  # Young's moduli, Pa
DENSITY = 2700.0  # of aluminium, kg/m³

# A Warren truss of four bays: even nodes are on the lower chord, and the two ends are pinned.
NODES = 9
BARS = np.array([(node, node + step) for step in (2, 1) for node in range(NODES - step)])
GROUP = np.r_[np.arange(NODES - 2) % 2, np.full(NODES - 1, 2)]  # lower, upper, web
UPPER_AREA = 1e-3  # m², before sizing
TUBE = 1.0  # I / A² of a round tube whose diameter is 25 walls
SNOW = np.array([13e3, 13e3, 7e3, 7e3])  # N/m on each bay, drifted to one side

HEIGHT, VOLUME, ELEMENTS = 2.0, 3e-3, 8  # the mast: m, m³
MODES = 4  # kept in each plane
SHAKING = (1.0, 0.5)  # the base's acceleration along the depth and the width, relative
# A beam element of unit length, with a deflection and a slope at each end.
BEAM_STIFFNESS = np.array([[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]])
BEAM_MASS = np.array([[156, 22, 54, -13], [22, 4, 13, -3], [54, 13, 156, -22], [-13, -3, -22, 4]])


def truss(span, rise, depth, lower_area, web_area):
    """An arched truss before sizing. The areas are shares of the upper chord's.

    Stress is in MPa, sag in thousandths of the span, thrust in kN and volume in m³.
    `buckling` is each bar's compression over its Euler load.
    """
    along = np.linspace(0, 1, NODES)
    height = rise[:, None] * 4 * along * (1 - along) + depth[:, None] * (np.arange(NODES) % 2)
    places = np.stack([span[:, None] * along, height], axis=-1)
    bars = places[:, BARS[:, 1]] - places[:, BARS[:, 0]]
    length = np.linalg.norm(bars, axis=-1)
    area = UPPER_AREA * np.column_stack([lower_area, np.ones_like(span), web_area])[:, GROUP]
    ends = np.eye(NODES)[BARS[:, 1]] - np.eye(NODES)[BARS[:, 0]]
    stretch = ends[:, :, None] * (bars / length[..., None])[:, :, None]
    stretch = stretch.reshape(len(span), len(BARS), -1)  # of each bar, by each displacement
    free, spring = stretch[..., 2:-2], (STEEL * area / length)[..., None]
    load = np.zeros((len(span), NODES, 2))
    load[:, 1::2, 1] = -SNOW * span[:, None] / len(SNOW)
    moved = np.linalg.solve(free.mT @ (spring * free), load[:, 1:-1].reshape(len(span), -1, 1))
    force = (spring * free @ moved)[..., 0]
    return {
        "stress": (force / area / 1e6).T,
        "buckling": (-force * length**2 / (np.pi**2 * STEEL * TUBE * area**2)).T,
        "sag": -1e3 * moved[:, NODES - 2, 0] / span,
        "reaction": (force * stretch[..., 0]).sum(axis=1) / 1e3,
        "volume": (area * length).sum(axis=1),
    }


def mast(payload, aspect, depth_taper, width_taper, bulge, elements=ELEMENTS):
    """The modes of a solid mast of fixed mass, sorted by frequency as an eigensolver lists them.

    Modes of the two planes cross. `sway` is a mode's share of the tip's response to base motion.
    """
    up = (np.arange(elements) + 0.5) / elements
    belly = 1 + bulge[:, None] * 4 * up * (1 - up)
    depth = aspect[:, None] * (1 + (depth_taper[:, None] - 1) * up) * belly
    width = (1 + (width_taper[:, None] - 1) * up) * belly
    size = np.sqrt(VOLUME / HEIGHT / (depth * width).mean(axis=1, keepdims=True))
    area = depth * width * size**2
    planes = [_bending(area, area * (side * size) ** 2 / 12, payload) for side in (depth, width)]
    frequency = np.hstack([plane[0] for plane in planes])
    sway = np.hstack([level * plane[1] for level, plane in zip(SHAKING, planes, strict=True)])
    order = frequency.argsort(axis=1)
    return {
        "frequency": np.take_along_axis(frequency, order, 1).T,
        "sway": np.take_along_axis(sway, order, 1).T,
    }


def _bending(area, inertia, payload):
    """A cantilever's lowest frequencies in Hz, and participation factor × tip deflection."""
    elements = area.shape[1]
    step, size = HEIGHT / elements, 2 * elements + 2
    stiffness, mass = np.zeros((2, len(area), size, size))
    for element in range(elements):
        block = np.s_[:, 2 * element : 2 * element + 4, 2 * element : 2 * element + 4]
        stiffness[block] += ALUMINIUM * inertia[:, element, None, None] / step**3 * BEAM_STIFFNESS
        mass[block] += DENSITY * area[:, element, None, None] * step / 420 * BEAM_MASS
    mass[:, -2, -2] += payload
    inertial = mass[:, 2:, ::2].sum(axis=2, keepdims=True)
    root = np.linalg.inv(np.linalg.cholesky(stiffness[:, 2:, 2:]))
    flexibility, vectors = np.linalg.eigh(root @ mass[:, 2:, 2:] @ root.mT)
    flexibility, shapes = flexibility[:, -MODES:], root.mT @ vectors[..., -MODES:]
    sway = (shapes * inertial).sum(axis=1) * shapes[:, -2] / flexibility
    return flexibility**-0.5 / (2 * np.pi), sway
