import pytest


@pytest.fixture(params=["postgres", "sqlite"])
def empty_url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/100% new.db".replace("%", "%25")
    else:
        postgres = request.getfixturevalue("postgres")
        yield (url := postgres.create_database())
        postgres.drop_database(url)
