"""Property-test a kernel that someone else wrote, and say what is wrong with it."""
