from typing import Any, TypeVar

T = TypeVar("T")


class Services:
    """The long-lived objects of one instance, by type.

    This is how server/ hands things down: a handler names one as a parameter, and a rule asks `tx.services[Type]`.
    """

    def __init__(self, *services: object) -> None:
        self._by_type: dict[type[Any], Any] = {type(service): service for service in services}

    def add(self, service: T) -> T:
        self._by_type[type(service)] = service
        return service

    def __getitem__(self, kind: type[T]) -> T:
        service: T = self._by_type[kind]
        return service
