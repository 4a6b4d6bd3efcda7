"""The one search for a size or a PSNR, on made-up codecs whose answers are known."""

import math

import pytest

from pcacompress.search import MarginModel, bracket_search, psnr_margin, seek, size_margin

FALLING = MarginModel.linear(-1)


def searched(margin, model=FALLING, **options):
    """The setting that the search returns, and all those that it tried."""
    tried = []

    def attempt(setting):
        tried.append(setting)
        return setting, margin(setting)

    options = {"start": 50, "safe": 0, "risky": 100, "slack": 0.1} | options
    found = bracket_search(attempt, model, **options)
    limits = options["safe"], options["risky"]
    assert len(set(tried)) == len(tried)
    assert min(limits) <= min(tried) <= max(tried) <= max(limits)
    return found, tried


def test_a_model_with_the_right_shape_needs_two_trials():
    model = MarginModel(lambda x: -(x**2), lambda margin: (-margin) ** 0.5)
    found, tried = searched(lambda x: 900 - x**2, model)
    assert 900 - found**2 == pytest.approx(0.05)
    assert len(tried) == 2


@pytest.mark.parametrize("slope", [0.2, 5])
def test_a_model_with_the_wrong_scale_is_corrected_by_the_third_trial(slope):
    found, tried = searched(lambda x: slope * (47 - x))
    assert slope * (47 - found) == pytest.approx(0.05)
    assert len(tried) == 3


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "shape",
    [lambda d: d, lambda d: d**3, lambda d: d / 1000, lambda d: math.copysign(1, d), math.tanh],
    ids=["line", "cubic", "shallow", "cliff", "saturating"],
)
def test_without_slack_the_last_whole_number_is_found_exactly(sign, shape):
    limits = {"safe": 0, "risky": 100} if sign > 0 else {"safe": 100, "risky": 0}
    for last in range(101):
        found, tried = searched(
            lambda x, last=last: shape(sign * (last - x) + 0.5),
            MarginModel.linear(-sign),
            slack=0,
            whole=True,
            enough_trials=math.inf,
            **limits,
        )
        assert found == last
        assert all(isinstance(setting, int) for setting in tried)
        assert len(tried) <= 22


def test_with_slack_the_next_whole_number_is_left_to_the_model():
    assert searched(lambda x: 30.5 - x, whole=True) == (30, [50, 30])
    assert searched(lambda x: 30.5 - x, whole=True, slack=0) == (30, [50, 30, 31])


def test_the_aim_can_be_moved_within_the_slack():
    assert searched(lambda x: 30 - x, slack=4)[0] == 28
    assert searched(lambda x: 30 - x, slack=4, aim=1)[0] == 29


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(("margin", "limit"), [(-0.01, 0), (-500, 0), (0.2, 100), (500, 100)])
def test_a_margin_that_never_changes_ends_at_a_limit(whole, margin, limit):
    model = MarginModel.linear(-0.1)
    found, tried = searched(lambda _: margin, model, whole=whole)
    assert found == limit
    assert len(tried) <= 8


def test_the_safe_limit_is_tried_however_near_a_miss_was():
    assert searched(lambda x: 1 if x == 0 else -1, start=1e-5) == (0, [1e-5, 0])


def test_a_single_setting_is_tried_once():
    assert searched(lambda _: -1, safe=7, risky=7, whole=True) == (7, [7])


def test_a_margin_that_jumps_over_the_slack_stops_after_enough_trials():
    found, tried = searched(lambda x: 5 if x < 33 else -5, enough_trials=9)
    assert len(tried) == 9
    assert found == max(setting for setting in tried if setting < 33)


def test_enough_trials_do_not_stop_a_search_that_has_met_nothing():
    found, tried = searched(lambda x: 1 if x < 3 else -1, enough_trials=2)
    assert found < 3
    assert len(tried) > 2


def test_progress_counts_the_trials_and_stays_ahead_of_them():
    reports = []
    _, tried = searched(lambda x: 5 if x < 33 else -5, progress=lambda *pair: reports.append(pair))
    assert [done for done, _ in reports] == list(range(1, len(tried) + 1))
    assert all(done < total for done, total in reports)


def test_seek_finds_a_bound_for_a_size_and_for_a_psnr():
    def to_size(bound):
        size = round(1e5 / bound**0.8)
        return size, size_margin(size, 5000)

    def to_psnr(bound):
        psnr = math.inf if bound < 0.5 else 50 - 20 * math.log10(bound)
        return psnr, psnr_margin(psnr, 40)

    assert 4900 <= seek(to_size, 1, (1e-3, 1e3), 0.5, 0.02) <= 5000
    assert 40 <= seek(to_psnr, 0, (1e-3, 1e3), -5, 0.1) < 40.1
