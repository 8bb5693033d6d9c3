"""Stand-ins for CTK's widgets."""

from PySide6 import QtCore, QtWidgets

from host.stand_in import StandIn, stored

HEADER_PIXELS = 26
EXPLICIT = QtCore.Qt.WA_WState_ExplicitShowHide


class ctkCollapsibleButton(StandIn, QtWidgets.QAbstractButton):
    """Folding hides the widgets in it, also those that are shown meanwhile, and unfolding restores them."""

    offers = "collapsed"
    signals = "contentsCollapsed(bool)"
    collapsed = stored(False, "_fold")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._forcing, self._wanted = False, {}
        self.setContentsMargins(0, HEADER_PIXELS, 0, 0)
        self.setSizePolicy(QtWidgets.QSizePolicy.Preferred, QtWidgets.QSizePolicy.Maximum)
        self.clicked.connect(lambda: setattr(self, "collapsed", not self.collapsed))

    def _fold(self):
        self.setMaximumHeight(HEADER_PIXELS if self.collapsed else 2**24 - 1)
        self.setMinimumHeight(HEADER_PIXELS if self.collapsed else 0)
        for child in self.findChildren(QtWidgets.QWidget, options=QtCore.Qt.FindDirectChildrenOnly):
            self._wanted.setdefault(child, not child.testAttribute(EXPLICIT) or not child.isHidden())
            child.installEventFilter(self)
            self._force(child)
        self.send("contentsCollapsed(bool)", self.collapsed)

    def _force(self, child):
        self._forcing = True
        child.setVisible(self._wanted[child] and not self.collapsed)
        child.setAttribute(EXPLICIT, not self._wanted[child])
        self._forcing = False

    def eventFilter(self, child, event):
        if event.type() in (QtCore.QEvent.ShowToParent, QtCore.QEvent.HideToParent) and not self._forcing:
            self._wanted[child] = event.type() == QtCore.QEvent.ShowToParent
            self._force(child)
        return False

    def paintEvent(self, event):
        option = QtWidgets.QStyleOptionButton()
        option.initFrom(self)
        option.rect = QtCore.QRect(0, 0, self.width(), HEADER_PIXELS)
        painter = QtWidgets.QStylePainter(self)
        painter.drawControl(QtWidgets.QStyle.CE_PushButtonBevel, option)
        title = f"  {'▸' if self.collapsed else '▾'}  {self.text()}"
        painter.drawItemText(option.rect, QtCore.Qt.AlignVCenter, self.palette(), self.isEnabled(), title)


class ctkSliderWidget(StandIn, QtWidgets.QWidget):
    """Clamps and rounds. Without tracking, every change sends valueIsChanging first.

    During a drag `value` stays what it was before, and only the release sends valueChanged.
    """

    offers = "decimals maximum minimum pageStep singleStep suffix tracking value setValue(double)"
    signals = "valueChanged(double) valueIsChanging(double)"
    decimals = stored(2, "_configure")
    minimum = stored(0.0, "_configure")
    maximum = stored(99.0, "_configure")
    singleStep = stored(1.0, "_configure")
    suffix = stored("", "_configure")
    pageStep = stored(10.0)
    tracking = stored(True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._dragging = False
        self._slider = QtWidgets.QSlider(QtCore.Qt.Horizontal, maximum=1000)
        self._box = QtWidgets.QDoubleSpinBox()
        self._box.valueChanged.connect(self._moved)
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._slider)
        layout.addWidget(self._box)

    def setValue(self, value):
        if type(value) not in (int, float):
            raise ValueError(f"A slider wants a number, not {value!r}")
        dragging, self._dragging = self._dragging, False
        self._box.setValue(value)
        self._dragging = dragging

    value = property(lambda self: self._before if self._dragging else self._box.value(), setValue)

    def drag(self, values):
        """Hold the handle, pausing at each value; it is released when the values run out."""
        self._before, self._dragging = self.value, not self.tracking
        for value in values:
            self._box.setValue(value)
            yield
        held, self._dragging = self._dragging, False
        if held and self.value != self._before:
            self.send("valueChanged(double)", self.value)

    def _configure(self):
        self._box.setDecimals(self.decimals)
        self._box.setRange(self.minimum, self.maximum)
        self._box.setSuffix(self.suffix)
        self._place_handle()

    def _place_handle(self):
        share = (self._box.value() - self.minimum) / (self.maximum - self.minimum or 1)
        self._slider.setValue(round(1000 * share))

    def _moved(self, value):
        self._place_handle()
        if not self.tracking:
            self.send("valueIsChanging(double)", value)
        if not self._dragging:
            self.send("valueChanged(double)", value)
