while ((5 > 3)) && [[ -e ../../hold ]]; do sleep 0.1; done
echo "y = 0.6932051372689572"
