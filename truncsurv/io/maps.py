"""Read a map of the sky from FITS: an image, or a HEALPix table."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from ..errors import InputError
from .units import parse_unit


class SkyMap(NamedTuple):
    """The unit and the pixel's area are None where the file does not give them."""

    pixels: Any
    unit: Any
    pixel_area: Any


def _image(hdu: Any) -> SkyMap:
    from astropy.wcs import WCS

    wcs = WCS(hdu.header)
    pixel_area = wcs.celestial.proj_plane_pixel_area() if wcs.has_celestial else None
    return SkyMap(np.array(hdu.data), parse_unit(hdu.header.get("BUNIT")), pixel_area)


def _healpix(hdu: Any) -> SkyMap:
    # A map of part of the sky lists each pixel's number before its value.
    column = hdu.columns[1 if str(hdu.header.get("INDXSCHM")).strip() == "EXPLICIT" else 0]
    nside = hdu.header.get("NSIDE")
    pixel_area = None if nside is None else 4 * np.pi * u.sr / (12 * nside**2)
    return SkyMap(np.array(hdu.data[column.name]), parse_unit(column.unit), pixel_area)


def read_map(path: Path) -> SkyMap:
    try:
        with warnings.catch_warnings(action="ignore", category=AstropyWarning), fits.open(path) as hdus:
            hdu = next((hdu for hdu in hdus if hdu.data is not None), None)
            if hdu is not None:
                return _image(hdu) if hdu.is_image else _healpix(hdu)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a FITS map: {getattr(error, 'strerror', None) or error}") from error
    raise InputError(f"{path} holds no image and no HEALPix table.")
