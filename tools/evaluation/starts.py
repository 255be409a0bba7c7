"""The number of the first labelled picture, for the benchmark clips that do not start at picture 1.

The downloads do not say so in any data file; the numbers are from each benchmark's own toolkit.
"""

OTB = {"David": 300}

# UAV123 cuts its long flights into parts that share one folder.
_LATER_PARTS = {
    "bird1": (775, 1573),
    "car1": (751, 1627),
    "car6": (487, 1807, 2953, 3925),
    "car8": (1357,),
    "car16": (415,),
    "group1": (1333, 2515, 3925),
    "group2": (907, 1771),
    "group3": (1567, 2827, 4369),
    "person2": (1189,),
    "person4": (1501,),
    "person5": (877,),
    "person7": (1249,),
    "person8": (1075,),
    "person12": (601,),
    "person14": (847, 1813),
    "person17": (1501,),
    "person19": (1243, 2791),
    "truck4": (577,),
    "uav1": (1555, 2473),
}
UAV123 = {
    f"{flight}_{part}": start
    for flight, starts in _LATER_PARTS.items()
    for part, start in enumerate(starts, 2)
}
