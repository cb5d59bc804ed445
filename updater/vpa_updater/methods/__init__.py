"""How the updater brings a pod to its plan. To add a method, write its file and list it here."""

from vpa_updater.methods import (
    converge,
    evict,
    follow_load,
    initial,
    leave_room,
    move,
    newest_agent,
    rescue,
    resize,
    stale_cgroup,
    unboost,
    withdraw,
)
from vpa_updater.methods.method import Method

# Most urgent first. A pod goes to the first method that claims it.
METHODS: tuple[type[Method], ...] = (
    rescue.Rescue,
    converge.Converge,
    stale_cgroup.StaleCgroup,
    move.Move,
    unboost.Unboost,
    leave_room.LeaveRoom,
    follow_load.FollowLoad,
    withdraw.Withdraw,
    resize.Resize,
    evict.Evict,
    newest_agent.NewestAgent,
    initial.ReportCaps,
)
