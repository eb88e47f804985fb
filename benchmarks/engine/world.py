import workload

from seatrial import SqlWorld

world = SqlWorld("stock", setup=workload.SETUP)
world.tool(workload.get_item)
world.tool(workload.set_count)
