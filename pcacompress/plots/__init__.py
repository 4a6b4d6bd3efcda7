"""Draw the results of `measure` as matplotlib figures, or as a web page with a slider.

The figures are made without pyplot, so they need no display and share no state.
"""
