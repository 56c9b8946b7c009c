"""Where cases come from: named choices, values, and the shrinker."""
