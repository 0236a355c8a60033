"""For a longer search, with new examples: pytest tests/properties --hypothesis-profile deep"""

from hypothesis import settings

settings.register_profile("deep", max_examples=1000, derandomize=False, deadline=None)
