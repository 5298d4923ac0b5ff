"""The methods that a user can name."""

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.profile import answer
from pbo_hpc.profile.acquisition import acquire
from pbo_hpc.profile.method_parts import Method
from pbo_hpc.profile.published import method
from pbo_hpc.profile.search.evolution import search_slices
from pbo_hpc.surrogates.base import Surrogate
from pbo_hpc.surrogates.default.warped import WarpedGP

METHODS: dict[str, Method] = {
    "auto": Method(
        surrogates={"gp": WarpedGP(deep=False), "dgp": WarpedGP(deep=True)},
        automatic=("gp", "dgp"),
        search=search_slices,
        acquire=acquire,
        working_answer=answer.working_answer,
        answer=answer.answer,
        between=answer.between,
        smooth=True,
        inset=0.2,
    ),
    **method.METHODS,
}


def look_up(method: str, surrogate: str) -> tuple[Method, dict[str, Surrogate]]:
    """A method, and the surrogates that it is to use."""
    if method not in METHODS:
        raise InputError(f"method: {method!r} is unknown; {suggest(str(method), METHODS)}")
    parts = METHODS[method]
    if surrogate not in (known := ["auto", *parts.surrogates]):
        raise InputError(f"surrogate: {surrogate!r} is unknown; {suggest(str(surrogate), known)}")
    names = parts.automatic if surrogate == "auto" else (surrogate,)
    return parts, {name: parts.surrogates[name] for name in names}
