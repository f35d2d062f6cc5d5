"""Stands in for Slicer's desktop application, on the real MRML libraries of slicer-core.

It supplies only what the wheel lacks, and is as strict as the application or stricter.
"""
