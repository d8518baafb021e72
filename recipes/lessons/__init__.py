"""The network that learns an appliance from its marked runs, and the real loads that test it."""
