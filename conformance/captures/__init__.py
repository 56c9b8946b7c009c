"""Launches that Intel's Intercept Layer captured from a running program, run again on the emulator."""
