import pytest


@pytest.fixture(params=["matrix"])
def platform(request):
    return request.param
