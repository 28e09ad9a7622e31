"""Analyse a model."""


def add_arguments(parser): ...
