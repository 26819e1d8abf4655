"""Jinja2 templates, installed as derive.templates."""
