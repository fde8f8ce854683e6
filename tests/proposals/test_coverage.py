import numpy as np
import pytest

from kinmask.proposals.standard import coverage


def interval_ious(starts, stops):
    shared = (np.minimum.outer(stops, stops) - np.maximum.outer(starts, starts)).clip(0)
    return np.float32(shared / (np.add.outer(stops - starts, stops - starts) - shared))


@pytest.mark.parametrize("seed", range(5))
def test_the_order_is_that_of_the_naive_greedy_method(seed):
    random = np.random.default_rng(seed)
    starts = random.random(40)
    ious = interval_ious(starts, starts + random.random(40))
    weights = random.random(40, np.float32)

    def value(chosen):
        return weights @ ious[chosen].max(axis=0, initial=coverage._USELESS).astype(float)

    expected, gains = [], []
    for _ in range(40):
        added = [value([*expected, each]) - value(expected) for each in range(40)]
        expected.append(np.argmax(added))
        gains.append(max(added))
    for top in (3, 100):
        order, found = coverage.covering_order(ious, weights, top)
        assert order.tolist() == expected[:top]
        assert found == pytest.approx(gains[:top], abs=1e-5)


def test_the_centre_of_a_crowd_comes_first_and_another_object_second():
    starts = np.array([-0.2, -0.1, 0, 0.1, 0.2, 5])
    ious = interval_ious(starts, starts + 2)
    predicted = np.array([0.82, 0.8, 0.8, 0.8, 0.82, 0.6])
    weights = coverage.guess_weights(ious, predicted, np.full(6, 0.1))
    assert coverage.covering_order(ious, weights, 2)[0].tolist() == [2, 5]
