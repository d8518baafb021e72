"""The networks that learn an appliance from its marked runs, and the real loads that test them."""
