"""HTML and SVG element trees. Strings become text or attribute values, never markup."""

from xml.etree.ElementTree import Element


def create_element(tag: str, /, *children: Element | str | None, **attributes: object) -> Element:
    """Return an element, as in `create_element("p", "text", class_="help")`.

    `children` are either one string or any number of elements. None is skipped.
    """
    element = Element(tag)
    for key, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else str(value)
        element.set(key.rstrip("_").replace("_", "-"), text)
    for child in children:
        if isinstance(child, str):
            element.text = child
        elif child is not None:
            element.append(child)
    return element
