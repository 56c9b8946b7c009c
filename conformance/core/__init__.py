"""The types that every kind of test shares: allocations, tolerances, cases, reports and saved cases."""
