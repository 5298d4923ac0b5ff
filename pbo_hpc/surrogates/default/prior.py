"""The prior of the default surrogates, as a map from independent standard normals θ.

    g(y) = trend(x) + f(W(x)) + noise,    W(x) = warp · basis(x),    f ~ GP(0, blend)

The trend is a polynomial whose terms each have a variance of their own, most of them tiny. In the
GP, W only divides each column by its lengthscale. The deep GP's latent layer adds sampled
polynomials to that: each node may bend, drift or grow with the control, and mix with the others.
Two more nodes are free to line up with a ridge. The size of each kind of addition is sampled too
and can shrink to nothing, so the deep GP contains the GP.

Every positive quantity is log-normal: its logarithm is an offset plus a weighted sum of θ's.
A *natural* vector lists rough, stretch, nugget, below, above, the trend's variances and the extras,
all as logarithms, and then the warp's weights.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse import csr_array, dok_array

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.polynomials import FEW_COLUMNS, Term, terms

SCALARS = 5
NUGGET = 2  # its place among them, and in θ
RIDGE_NODES = 2

# An offset, and the weight on each named θ.
LogNormal = tuple[float, Mapping[Hashable, float]]


@dataclass(frozen=True)
class Parameters:
    """The model at one θ. Variances are relative to that of the kernel's smooth part."""

    rough: float
    stretch: float
    nugget: float
    gaps: Array  # the transform's `below` and `above`, beyond their floors
    trend: Array  # (terms,)
    warp: Array  # (nodes, terms)
    extras: Array  # those of `observations`
    sizes: Array  # every log-normal quantity, in the order of a natural vector
    weights: Array  # the warp's, in that order


@dataclass(frozen=True)
class Prior:
    offsets: Array  # (natural,)
    loadings: Array | csr_array  # (natural, shared θ's)
    transposed: Array | csr_array
    node: Array  # for each of the warp's weights
    term: Array
    fixed: int  # the first weights are their size; the rest are their size times a θ of their own
    terms: int
    extras: int

    @property
    def size(self) -> int:
        """The length of θ."""
        return self.loadings.shape[1] + len(self.node) - self.fixed

    def parameters(self, theta: Array) -> Parameters:
        shared = self.loadings.shape[1]
        sizes = np.exp(self.offsets + self.loadings @ theta[:shared])
        weights = sizes[SCALARS + self.terms + self.extras :].copy()
        weights[self.fixed :] *= theta[shared:]
        warp = np.zeros((self.node.max() + 1, self.terms))
        warp[self.node, self.term] = weights
        rough, stretch, nugget = sizes[:3].tolist()
        trend = sizes[SCALARS : SCALARS + self.terms]
        extras = sizes[SCALARS + self.terms :][: self.extras]
        return Parameters(
            rough, stretch, nugget, sizes[3:SCALARS], trend, warp, extras, sizes, weights
        )

    def pull_back(self, at: Parameters, natural: Array) -> Array:
        """The chain rule: from derivatives (..., natural) to derivatives (..., θ)."""
        start = SCALARS + self.terms + self.extras
        own = natural[..., start + self.fixed :] * at.sizes[start + self.fixed :]
        by_log = natural.copy()
        by_log[..., start:] *= at.weights
        return np.concatenate([(self.transposed @ by_log.T).T, own], axis=-1)


@cache
def build_prior(dim: int, deep: bool, levels: int = 1, derivatives: bool = False) -> Prior:
    extras = list(_extras(dim, levels, derivatives))
    weights = [(column, Term(column, 1), _inverse_length(column, dim)) for column in range(dim)]
    if deep:
        weights += [*_input_node_weights(dim), *_ridge_node_weights(dim)]
    rows: list[LogNormal] = [
        # Two deviations either way make the Matérn part negligible, or all that there is.
        (-2.0, {"rough": 4.0}),
        # Its lengthscale is that of the smooth part, to within a factor of three.
        (0.0, {"stretch": 1.0}),
        # Noise is 1e-4 of the signal, as from a converged solver; from 1e-6 to 2e-2 is no surprise.
        (-18.0, {"nugget": 5.0}),
        # The poles lie a few ranges away, where the transform is nearly straight. The upper one
        # comes close more readily, since a well in a plateau is common where one minimizes.
        (1.5, {"below": 2.0}),
        (1.0, {"above": 3.0}),
        *map(_trend_variance, terms(dim)),
        *extras,
        *(size for _, _, size in weights),
    ]
    names = dict.fromkeys(name for _, loads in rows for name in loads)
    place = {name: index for index, name in enumerate(names)}
    loadings = dok_array((len(rows), len(place)))
    for row, (_, loads) in enumerate(rows):
        for name, load in loads.items():
            loadings[row, place[name]] = load
    small = dim <= FEW_COLUMNS  # a dense product is then the quicker
    return Prior(
        offsets=np.array([offset for offset, _ in rows]),
        loadings=loadings.toarray() if small else loadings.tocsr(),
        transposed=loadings.T.toarray() if small else loadings.T.tocsr(),
        node=np.array([node for node, _, _ in weights]),
        term=np.array([terms(dim).index(term) for _, term, _ in weights]),
        fixed=dim,
        terms=len(terms(dim)),
        extras=len(extras),
    )


def _extras(dim: int, levels: int, derivatives: bool) -> Iterator[LogNormal]:
    """A coarse level is taken to be some 20% off, but may prove exact or useless.

    Its scale is right to within a factor of two. Derivatives are taken to be about 1% off.
    """
    for level in range(1, levels):
        yield 0.0, {("rho", level): 0.3}
        yield -3.5, {("error", level): 2.5, ("rough error", level): 1.5}
        yield -3.0, {("error", level): 2.5, ("smooth error", level): 1.5}
        yield -4.0, {("error", level): 2.5, ("unresolved", level): 1.5}
        yield -14.0, {("noise", level): 5.0}
    if derivatives:
        for column in range(dim):
            yield -9.0, {"adjoint": 4.0, ("adjoint", column): 1.5}
        yield -14.0, {"adjoint floor": 5.0}


def _product(first: LogNormal, offset: float, loads: Mapping[Hashable, float]) -> LogNormal:
    return first[0] + offset, {**first[1], **loads}


def _inverse_length(column: int, dim: int) -> LogNormal:
    """Lengthscales centre on 0.3 √dim, so the typical distance between runs is about one.

    Together and each alone, they vary by a factor of about three. The linear term has slope √12.
    """
    return -np.log(0.3 * np.sqrt(12 * dim)), {"length": 0.6, ("length", column): 0.5}


def _trend_variance(term: Term) -> LogNormal:
    """A term's deviation halves with each degree, as a smooth function's coefficients fall.

    The widest factor switches the whole trend on or off. Terms of one kind share a narrower one, as
    do those of one input, so that what a few terms show carries over to their like.
    """
    kind = (term.column == 0, term.degree, term.other_degree)
    loads: dict[Hashable, float] = {"trend": 3.0, ("kind", kind): 2.0, term: 1.5}
    loads["trend", term.column] = 1.0
    if term.other_degree:
        loads["trend", term.other] = 1.0
    return -2.0 - 1.5 * (term.degree + term.other_degree), loads


def _input_node_weights(dim: int) -> Iterator[tuple[int, Term, LogNormal]]:
    """Each addition is a tenth or so of the node's linear term, and less at a higher degree.

    So the deep GP starts near the GP. One factor for each kind lets the runs raise it to parity.
    """
    for node in range(dim):
        base = _inverse_length(node, dim)
        for degree in (2, 3):
            yield node, Term(node, degree), _product(base, -0.5 - degree, {"bend": 1.0})
        for degree in (1, 2, 3) if node else ():
            yield node, Term(0, degree), _product(base, -1.5 - 0.7 * degree, {"drift": 1.2})
        if node:
            yield node, Term(0, 1, node, 1), _product(base, -2.0, {"grow": 1.0})
        for column in range(1, dim) if dim <= FEW_COLUMNS else ():
            if column != node:
                size = _product(_inverse_length(column, dim), -2.0, {"mix": 1.2})
                yield node, Term(column, 1), size


def _ridge_node_weights(dim: int) -> Iterator[tuple[int, Term, LogNormal]]:
    """These nodes are all but off, the second more so, until a wide factor turns one on.

    A ridge is mostly straight in the inputs, winds with the control, and curves only a little.
    """
    for ridge in range(RIDGE_NODES):
        node = dim + ridge
        base: LogNormal = (-2.0 - ridge - 0.5 * np.log(dim), {("ridge", node): 1.5})
        for term in terms(dim):
            order = term.degree + term.other_degree
            loads: dict[Hashable, float] = {("share", node, term.other or term.column): 0.7}
            if order == 1:
                yield node, term, _product(base, 0.0, loads)
            elif term.column == 0 and not term.other_degree:
                yield node, term, _product(base, -0.4 * order, loads | {("wind", node): 1.0})
            elif order == 2:
                yield node, term, _product(base, -2.5, loads | {("curve", node): 1.2})
