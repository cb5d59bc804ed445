import pytest

from vpa_recommender.history.settings import HistorySettings


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("prometheus_address", ""),
        ("prometheus_address", "prometheus:9090"),
        ("prometheus_address", "http://vpa:s3cret/word@127.0.0.1"),
        ("prometheus_address", "http://vpa:s3cret@127.0.0.1:port"),
        ("prometheus_ca_file", "missing.crt"),
        ("prometheus_ca_file", __file__),
        ("prometheus_bearer_token_file", "missing.token"),
        ("prometheus_cluster_filter", "prod"),
        ("prometheus_cluster_filter", "cluster=~prod.*"),
        ("prometheus_query_timeout", 0),
        ("history_length", float("nan")),
        ("history_resolution", 1),
        ("history_cpu_metric", "up or cpu"),
        ("container_name_label", 'name="x"'),
    ],
    ids=lambda value: str(value).rpartition("/")[2],
)
def test_a_bad_value_names_its_flag_and_no_secret(field, value):
    settings = HistorySettings(**{field: value})
    with pytest.raises(ValueError, match="--" + field.replace("_", "-")) as raised:
        settings.check()
    assert "s3cret" not in f"{raised.value} {settings!r}"


def test_three_ways_to_sign_in_are_too_many():
    with pytest.raises(ValueError, match="choose one way"):
        HistorySettings(prometheus_bearer_token="a", prometheus_bearer_token_file="b", username="c").check()


def test_a_token_wins_over_a_password_and_neither_is_shown():
    settings = HistorySettings(prometheus_bearer_token="s3cret-token", username="vpa", password="s3cret")
    assert settings.authorization() == "Bearer s3cret-token"
    assert "s3cret" not in repr(settings)


def test_a_cluster_filter_takes_several_labels_quoted_or_not():
    settings = HistorySettings(prometheus_cluster_filter='cluster="prod", location=a,b,env=')
    assert settings.cluster_filter() == {"cluster": "prod", "location": "a,b", "env": ""}
