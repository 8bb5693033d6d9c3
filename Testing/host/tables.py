"""Qt's table widget, as far as the product uses it."""

from host.qt_members import QT_MEMBERS

QT_MEMBERS["QWidget"] |= {"setFixedHeight", "sizeHint"}
QT_MEMBERS["QSize"] = {"height"}
QT_MEMBERS["QAbstractItemView"] = {"setEditTriggers"}
QT_MEMBERS["QHeaderView"] = set()
QT_MEMBERS["QTableView"] = {
    "horizontalHeader",
    "resizeColumnsToContents",
    "resizeRowsToContents",
    "rowHeight",
    "wordWrap",
}
QT_MEMBERS["QTableWidget"] = {
    "clear",
    "columnCount",
    "rowCount",
    "setHorizontalHeaderLabels",
    "setItem",
    "setVerticalHeaderLabels",
}
QT_MEMBERS["QTableWidgetItem"] = {"setBackground", "setTextAlignment", "setToolTip"}
