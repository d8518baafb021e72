"""A second look at a site's runs, after the networks: a machine repeats itself for weeks."""
