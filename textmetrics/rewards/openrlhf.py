"""The file to name in OpenRLHF's ``--reward.remote_url``. Run it as a module to print its path."""

from textmetrics.rewards.entry_points import resident, reward_func

__all__ = ["reward_func"]

if __name__ == "__main__":
    print(__file__)
elif not __package__:
    # OpenRLHF loads this file by its path, and later only logs what a call raises. So wrong
    # settings have to fail now.
    resident({}).check_for_openrlhf()
