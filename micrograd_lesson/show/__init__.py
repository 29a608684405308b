"""Drawings, widgets and plots. They work on any engine, by way of tracing/adapter.py."""

from micrograd_lesson.show.broadcast import plot_broadcast
from micrograd_lesson.show.convolution.convolution import plot_convolution
from micrograd_lesson.show.drawing import draw_dot, show_dot, trace
from micrograd_lesson.show.hidden_space.hidden_space import plot_hidden_space
from micrograd_lesson.show.layer_view import LayerView
from micrograd_lesson.show.network import label_network, plot_network
from micrograd_lesson.show.pictures import picture
from micrograd_lesson.show.playground.playground import Playground
from micrograd_lesson.show.plots import (
    plot_activations,
    plot_boundary,
    plot_gradients,
    plot_loss,
    plot_surface,
)
from micrograd_lesson.show.practice_graphs import practice
from micrograd_lesson.show.stepper.stepper import Stepper
from micrograd_lesson.show.tangent.tangent import plot_tangent

__all__ = [
    "LayerView",
    "Playground",
    "Stepper",
    "draw_dot",
    "label_network",
    "picture",
    "plot_activations",
    "plot_boundary",
    "plot_broadcast",
    "plot_convolution",
    "plot_gradients",
    "plot_hidden_space",
    "plot_loss",
    "plot_network",
    "plot_surface",
    "plot_tangent",
    "practice",
    "show_dot",
    "trace",
]
