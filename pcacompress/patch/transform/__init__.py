"""The transforms between pixels and coefficients. Nothing here makes choices or writes bytes."""
