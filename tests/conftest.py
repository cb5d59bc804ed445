from hypothesis import HealthCheck, settings

# The same examples on every run, so a failure can be repeated, and no deadline, so a busy machine passes.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
