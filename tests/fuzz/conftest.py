"""A longer search: pytest tests/fuzz --hypothesis-profile=thorough --timeout=0"""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "thorough",
    settings.get_profile("seeded"),
    max_examples=5_000,
    suppress_health_check=[HealthCheck.too_slow],
)
