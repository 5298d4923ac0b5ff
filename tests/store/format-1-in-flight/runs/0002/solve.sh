while ((2 > 3)) && [[ -e ../../hold ]]; do sleep 0.1; done
echo "y = 0.7125281480529837"
