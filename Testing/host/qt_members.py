"""The Qt classes and members that the product may use.

PySide6 is Qt 6 and the desktop is Qt 5.15, so a name goes in only once it is known to be in both.
Members are listed on the class that declares them. Enum values need no entry.
"""

_TABLE = {
    "Qt": "",
    "QObject": "objectName blockSignals signalsBlocked children deleteLater inherits parent setParent",
    "QTimer": "active interval isActive setInterval setSingleShot singleShot start stop timeout",
    "QApplication": "overrideCursor restoreOverrideCursor setOverrideCursor",
    "QWidget": """close enabled font geometry height heightForWidth hide isEnabled isHidden isVisible
        layout maximumHeight minimumHeight minimumSize minimumWidth palette parentWidget setEnabled setFocus
        setLayout setSizePolicy setVisible show sizePolicy styleSheet toolTip visible width windowTitle""",
    "QFrame": "frameShadow frameShape",
    "QAbstractScrollArea": "verticalScrollBar",
    "QAbstractSlider": "value",
    "QLabel": """alignment openExternalLinks scaledContents setPixmap text textFormat textInteractionFlags
        wordWrap""",
    "QAbstractButton": "checkable checked click clicked icon isChecked setChecked text toggled",
    "QPushButton": "default flat",
    "QToolButton": "",
    "QCheckBox": "",
    "QRadioButton": "",
    "QGroupBox": "title",
    "QLineEdit": "clear editingFinished modified placeholderText readOnly returnPressed text textChanged",
    "QComboBox": """activated addItem clear count currentData currentIndex currentIndexChanged currentText
        findData itemData itemText minimumContentsLength removeItem setCurrentIndex sizeAdjustPolicy""",
    "QAbstractSpinBox": "keyboardTracking specialValueText",
    "QSpinBox": "maximum minimum setRange singleStep suffix value valueChanged",
    "QDoubleSpinBox": "decimals maximum minimum setRange singleStep suffix value valueChanged",
    "QProgressBar": "format maximum minimum textVisible value",
    "QDialog": "",
    "QMessageBox": "detailedText icon standardButtons text textFormat textInteractionFlags",
    "QLayout": "addWidget count itemAt removeWidget setContentsMargins setSpacing",
    "QBoxLayout": "addLayout addStretch insertWidget",
    "QHBoxLayout": "",
    "QVBoxLayout": "",
    "QGridLayout": "",
    "QFormLayout": "addRow labelForField removeRow rowCount",
    "QSizePolicy": "setHorizontalPolicy",
    "QFile": "exists open",
    "QUrl": "fromLocalFile isLocalFile toLocalFile",
    "QMimeData": "hasUrls urls",
    "QDropEvent": "accept",
    "QColor": "name setAlpha",
    "QPalette": "color",
    "QIcon": "isNull",
    "QPixmap": "fill",
    "QPointF": "",
    "QRectF": "",
    "QPen": "setStyle setWidthF",
    "QBrush": "",
    "QPainter": """begin drawEllipse drawLine drawText end fillRect scale setBrush setFont setPen
        setRenderHint""",
}
QT_MEMBERS = {name: set(members.split()) for name, members in _TABLE.items()}

# Overloaded in Qt 5.15, where `signal.connect(slot)` would silently take the first overload.
OVERLOADED_SIGNALS = {"activated", "clicked", "currentIndexChanged", "currentNodeChanged", "valueChanged"}
