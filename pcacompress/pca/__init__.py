"""Principal component analysis itself: the estimator and its solvers."""
