"""The base of the classes that stand in for CTK's and Slicer's own."""

STAND_INS = {}


class StandIn:
    """Mixed into a PySide6 class. The product sees only `offers`, and the Qt base's allowed members.

    In `offers`, a bare name is a property and `name(types)` a slot or invokable, written as C++ declares it.
    `signals` holds signatures too. Both are checked against Slicer's real interface by a test.
    """

    offers = ""
    signals = ""

    def __init_subclass__(cls, **keywords):
        super().__init_subclass__(**keywords)
        STAND_INS[cls.__name__] = cls

    @classmethod
    def declared(cls, table):
        return [entry for base in cls.__mro__ for entry in vars(base).get(table, "").split()]

    def receivers_of(self, signature):
        assert signature in self.declared("signals"), signature
        return vars(self).setdefault("_receivers", {}).setdefault(signature, [])

    def send(self, signature, *arguments):
        if not self.signalsBlocked():
            for receiver in list(self.receivers_of(signature)):
                receiver(*arguments)


def stored(default, changed=None):
    """A property that takes only the type of its default, and calls the method `changed` after each write."""
    key = object()

    def write(self, value):
        accepted = {float: (float, int), tuple: (tuple, list)}.get(type(default), (type(default),))
        if type(value) not in accepted:
            raise ValueError(f"{type(self).__name__} wants {type(default).__name__}, not {value!r}")
        vars(self).setdefault("_stored", {})[key] = type(default)(value)
        if changed:
            getattr(self, changed)()

    return property(lambda self: vars(self).get("_stored", {}).get(key, default), write)
