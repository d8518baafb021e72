# With config.yaml and Dockerfile, this makes the repository a store of one Home Assistant app.
name: wattsplit
