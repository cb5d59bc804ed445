"""Which of two stored copies of a series is loaded."""

from types import SimpleNamespace

import pytest

from vpa_recommender.storage.restoring import Saved, newest_first


@pytest.mark.parametrize(("last_sample", "loaded"), [(90, "peaks"), (95, "")])
def test_a_second_copy_that_was_written_later_wins_only_with_later_samples(last_sample, loaded):
    own = Saved("main", None, SimpleNamespace(last=[90]), "peaks", saved_at=100)
    second = Saved("main", None, SimpleNamespace(last=[last_sample]), "", saved_at=101)
    assert newest_first([own, second])[0].open_peaks == loaded
