"""Widgets and panels that several pages share."""
