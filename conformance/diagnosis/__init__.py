"""Why a user's kernel fails: conditions, experiments and causes."""
