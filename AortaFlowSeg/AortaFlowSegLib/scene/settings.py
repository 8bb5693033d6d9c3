"""Choices that are saved with the scene, in parameter nodes.

A module's own node says which exam it shows. Everything else is kept per exam, so patients never mix.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypeVar

import slicer

from aortaflow.core.parameters import Parameters
from aortaflow.io import attributes
from AortaFlowSegLib.scene.nodes import Node, attach, attributes_of

SEG_MODULE = "AortaFlowSeg"
NODE_CLASS = "vtkMRMLScriptedModuleNode"

Kind = TypeVar("Kind", bound=Parameters)


def check_version(node: Node) -> None:
    attributes.check_version(attributes_of(node))


def stamp_version(node: Node) -> None:
    node.SetAttribute(attributes.VERSION_KEY, attributes.VERSION)


def to_json(value: Any) -> str:
    """Numbers from the console may be numpy's."""
    return json.dumps(value, default=lambda number: number.tolist())


class Settings:
    """A module's settings: its own, or those that it keeps for one flow.

    Reading changes nothing in the scene; the node is made by the first write. Values are stored as JSON.
    """

    def __init__(self, module: str, flow: Node | None = None) -> None:
        self._module, self._flow = module, flow

    @property
    def parameter_node(self) -> Node | None:
        if self._flow is None:
            return slicer.mrmlScene.GetSingletonNode(self._module, NODE_CLASS)
        return self._flow.GetNodeReference(self._module + ".settings")

    def value(self, name: str, default: Any = None) -> Any:
        node = self.parameter_node
        if node is None or not node.GetParameter(name):
            return default
        check_version(node)
        return json.loads(node.GetParameter(name))

    def read(self, kind: type[Kind]) -> Kind:
        return kind(**{name: self.value(name, default) for name, default in asdict(kind()).items()})

    def write(self, values: Mapping[str, Any]) -> None:
        node = self._writable()
        with slicer.util.NodeModify(node):
            for name, value in values.items():
                node.SetParameter(name, to_json(value))

    def node(self, role: str) -> Node | None:
        node = self.parameter_node
        return None if node is None else node.GetNodeReference(role)

    def set_node(self, role: str, node: Node | None) -> None:
        if node is not self.node(role):
            self._writable().SetNodeReferenceID(role, None if node is None else node.GetID())

    def _writable(self) -> Node:
        node = self.parameter_node
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetName(self._module)
            if self._flow is None:
                node.SetSingletonTag(self._module)
            node = slicer.mrmlScene.AddNode(node)
            if self._flow is not None:
                attach(node, self._flow, helper=True)
                self._flow.SetNodeReferenceID(self._module + ".settings", node.GetID())
        check_version(node)
        stamp_version(node)
        return node
