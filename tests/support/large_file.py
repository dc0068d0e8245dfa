"""A configuration file of any size."""

import tomli_w

from tests.support.site import ORDER


def large_file(tools, users, groups, edition=0):
    """Each tool has two permissions, and each user two groups. Another edition differs in every row."""

    def team(number):
        return f"team {number % groups}"

    def tool(number):
        note = {"type": "string", "description": f"Note {number}, edition {edition}."}
        return {
            "description": f"Tool {number}, edition {edition}.",
            "method": "POST",
            "url": f"http://127.0.0.1:9/{edition}/orders/{{order_id}}",
            "parameters": ORDER | {"properties": ORDER["properties"] | {"note": note}},
            "secret_headers_env": {"Authorization": "TEST_API_KEY"},
        }

    def user(number):
        return {"name": f"User {number}, edition {edition}", "groups": [team(number), team(number + 1 + edition)]}

    level = ["ask", "allow"][edition % 2]
    return tomli_w.dumps(
        {
            "tools": {f"tool_{number}": tool(number) for number in range(tools)},
            "groups": {team(number): {"notify_by_email": edition % 2 == 1} for number in range(groups)},
            "users": {f"user{number}": user(number) for number in range(users)},
            "permissions": [
                {"tool": f"tool_{number}", "level": level} | subject
                for number in range(tools)
                for subject in ({"group": team(number)}, {"user": f"user{number % users}"})
            ],
        }
    )
