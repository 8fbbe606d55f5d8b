"""Protobuf's message classes, from a table instead of generated code."""

from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def message_classes(schema: Mapping[str, Sequence[tuple[str, int, str]]]) -> dict[str, Any]:
    """Return a class for each message, whose fields are given as `(name, number, type)`.

    A type is another message or, in capitals, one of protobuf's; `[]` after it repeats it.
    """
    field_class = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="messages.proto")
    for message, fields in schema.items():
        described = file.message_type.add(name=message)
        for name, number, declared in fields:
            field, kind = described.field.add(name=name, number=number), declared.removesuffix("[]")
            field.label = (
                field_class.LABEL_OPTIONAL if kind == declared else field_class.LABEL_REPEATED
            )
            if kind in schema:
                field.type, field.type_name = field_class.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field_class, f"TYPE_{kind}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
