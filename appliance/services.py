from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")


class Services(dict[type[Any], Any]):
    """The long-lived objects of one instance, by type.

    This is how server/ hands things down: a handler names one as a parameter, and a rule asks `tx.services[Type]`.
    """

    def __init__(self, *services: object) -> None:
        super().__init__({type(service): service for service in services})

    def add(self, service: T) -> T:
        self[type(service)] = service
        return service

    if TYPE_CHECKING:

        def __getitem__(self, kind: type[T]) -> T: ...
