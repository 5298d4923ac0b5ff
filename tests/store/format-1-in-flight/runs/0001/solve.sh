while ((1 > 3)) && [[ -e ../../hold ]]; do sleep 0.1; done
echo "y = 0.38618235463166395"
