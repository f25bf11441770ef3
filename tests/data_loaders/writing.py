"""Small synthetic input files, and short views of what was read from them."""

import openpyxl


def write(folder, name, text, encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def workbook(folder, merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merge or ():
            sheet.merge_cells(cells)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def rows(table, *columns):
    return list(zip(*(table[name].to_pylist() for name in columns or table.column_names), strict=True))


def experiments(corpus):
    """(name, subjects, reported foci) for each study."""
    peaks = rows(corpus.peaks, "study", "reported_x", "reported_y", "reported_z")
    return [
        (study, subjects, [peak[1:] for peak in peaks if peak[0] == study])
        for study, subjects in rows(corpus.studies, "study", "subjects")
    ]
