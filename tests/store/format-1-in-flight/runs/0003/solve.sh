while ((3 > 3)) && [[ -e ../../hold ]]; do sleep 0.1; done
echo "y = 0.5424631108635543"
