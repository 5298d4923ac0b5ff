echo "{\"loss\": [$(cat losses)]}" >results.json
