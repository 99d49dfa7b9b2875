"""Circuits as data, their encodings, and the engines that turn them into Fisher matrices."""
