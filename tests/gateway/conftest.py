import pytest


@pytest.fixture(params=["matrix", "mattermost"])
def platform(request):
    return request.param
