"""The container through which handlers and database functions reach an instance's shared objects."""

from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")


class Services(dict[type[Any], Any]):
    """The long-lived objects of one instance, by type.

    server/ fills it, so that lower layers need not import server/. A route handler gets an object by naming its type as
    a parameter; a database function uses `tx.services[Type]`.
    """

    def __init__(self, *services: object) -> None:
        super().__init__({type(service): service for service in services})

    def add(self, service: T) -> T:
        self[type(service)] = service
        return service

    if TYPE_CHECKING:

        def __getitem__(self, kind: type[T]) -> T: ...
