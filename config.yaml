# The Home Assistant app; see docs/home-assistant.md. It lies here because the Supervisor builds
# an app from the folder of this file alone.
name: wattsplit
version: "0.2.0"
slug: wattsplit
description: Fills the Energy dashboard with each appliance's use, estimated from your main meter.
arch:
  - aarch64
  - amd64
homeassistant_api: true
ingress: true
ingress_port: 8099
ingress_stream: true
panel_icon: mdi:chart-bar-stacked
options:
  add_to_dashboard: true
  grid_sensors: []
  remove_statistics: false
schema:
  add_to_dashboard: bool
  grid_sensors:
    - str
  price: float(0,)?
  remove_statistics: bool
