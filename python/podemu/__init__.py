"""Runs JAX programs on an emulated TPU v4 pod: with real values, their time, and faults."""

from podemu._array import Array
from podemu._command import BadInput, JobFailure
from podemu._embeddings import Embeddings, Table
from podemu._function import Function
from podemu._slice import Report, Slice

__all__ = ["Array", "BadInput", "Embeddings", "Function", "JobFailure", "Report", "Slice", "Table"]
