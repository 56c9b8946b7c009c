"""Plan a network for a device, and run the plan."""
